"""Replays a recording through the real node and gateway: on a virtual clock, or over MQTT."""
