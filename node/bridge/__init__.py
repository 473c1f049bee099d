"""Runs devices that already speak MQTT as nodes: dialect → device → the node's own machinery.

Training reads a Home Assistant history with `entities`, `housekeeping` and `pace`, so that a
model which was trained on the history fits the live devices.
"""
