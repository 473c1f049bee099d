"""Values that `doctor` questions, because a wrong scale explains them better than a real place."""

from ..core.manifest import Channel

# By unit. They are wide: the aim is to catch a factor of 10 or 1,000.
_USUAL = {
    "°C": (-60, 150),
    "%": (1, 105),  # humidity sensors overshoot in fog
    "hPa": (300, 1100),  # from the highest summit to the deepest depression
    "lx": (0, 200_000),
    "µg/m³": (0, 5_000),
}
_CO2 = (250, 50_000)  # ppm; outdoor air has about 420
_THOUSANDTH = 0.1  # °C; a thousandth of any everyday temperature is below this


def doubt(channel: Channel, value: float) -> str:
    """Why the value is hard to believe, or nothing."""
    is_co2 = "co2" in channel.name.lower().replace("₂", "2") and channel.unit in ("ppm", "")
    low, high = _CO2 if is_co2 else _USUAL.get(channel.unit, (value, value))
    if not low <= value <= high:
        return f"outside the usual {low:,} to {high:,}"
    if channel.unit == "°C" and 0 < abs(value) < _THOUSANDTH:
        return "suspiciously near zero"
    return ""
