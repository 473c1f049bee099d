"""Home Assistant's entities as nodes and channels. It names them `domain.device_quantity`."""

import re
from unicodedata import combining, normalize

NO_VALUE = ("unavailable", "unknown")
# States that are 1 and 0, besides on and off.
STATES = {"open": "1", "closed": "0", "unlocked": "1", "locked": "0"}

_QUANTITIES = {
    "sensor": """
        temperature device_temperature local_temperature dew_point humidity absolute_humidity
        moisture soil_moisture pressure atmospheric_pressure illuminance illuminance_lux uv_index
        co2 carbon_dioxide carbon_monoxide voc voc_index pm1 pm25 pm2_5 pm10 aqi noise
        power apparent_power reactive_power power_factor energy current voltage frequency
        rain precipitation wind_speed wind_direction gas water flow level distance weight ph
        battery battery_level battery_voltage linkquality lqi rssi signal_strength wifi_signal
        uptime last_seen power_outage_count
    """,
    "binary_sensor": """
        contact door window opening motion occupancy presence vibration water_leak leak smoke
        tamper running problem battery battery_low
    """,
}
_ENDINGS = {
    domain: re.compile(rf"(.+?)_((?:{'|'.join(names.split())})(?:_\d+)?)")
    for domain, names in _QUANTITIES.items()
}
_OWN_CHANNEL = {"sensor": "value", "switch": "state"}  # in other domains, the domain's name


def entity_name(name: str) -> str:
    """A device's name as it stands in its entities.

    >>> entity_name("Küche/Fridge 2")
    'kuche_fridge_2'
    """
    plain = "".join(sign for sign in normalize("NFKD", name) if not combining(sign))
    return "_".join(re.findall(r"[^\W_]+", plain.casefold())) or name


def node_and_channel(entity: str) -> tuple[str, str]:
    """An entity whose name ends in no known quantity is a node of its own.

    >>> node_and_channel("sensor.living_room_soil_moisture")
    ('living_room', 'soil_moisture')
    >>> node_and_channel("switch.pond_pump")
    ('pond_pump', 'state')
    """
    domain, _, name = entity.partition(".")
    if domain in _ENDINGS and (match := _ENDINGS[domain].fullmatch(name)):
        is_flag = domain == "binary_sensor" and match[2] == "battery"
        return match[1], "battery_low" if is_flag else match[2]
    return name or domain, _OWN_CHANNEL.get(domain, domain)
