"""Setting a site up and keeping it running: init, deploy and doctor."""
