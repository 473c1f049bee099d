"""The way in: who is on the site, how far its time has come, and which reports share a tick."""
