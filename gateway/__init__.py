"""What runs beside the broker: store → alignment → network → watch → naming → incidents.

`site.Site` joins the stages into a state machine, and `service` gives it sockets and a store.
"""
