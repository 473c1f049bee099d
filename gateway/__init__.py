"""What runs beside the broker: intake → store → alignment → checks and detection → incidents.

`site.Site` joins the middle stages into a state machine, and `service` gives it sockets and a
store. People see the outcome through `web`, `alerts` and `terminal`, which read the store alone.
"""
