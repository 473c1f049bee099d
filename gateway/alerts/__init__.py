"""Telling people: alerts by Apprise, and nodes as devices in Home Assistant.

Both work from the store alone, in threads of their own, so a slow service never holds up reports.
"""
