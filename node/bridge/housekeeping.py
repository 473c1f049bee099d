"""What a device says about its radio, its battery and its firmware. None of it is modelled."""

import re
from collections.abc import Collection, Mapping

LOW_BATTERY = 15  # percent; coin cells fall quickly from about here

_HOUSEKEEPING = re.compile(
    r"(.*[._])?(link_?quality|lqi|rssi|snr|signal_strength|wifi_signal|last_seen|elapsed"
    r"|f_?cnt|f_?port|seq(uence)?|(frame|packet|msg|message|boot|power_outage)_?(count(er)?|id)"
    r"|uptime(_?sec)?|heap|firmware|version|update_available|device_temperature)"
    r"|(.*[._])?(low_?)?v?bat(t|tery)?_?(v|mv|voltage|level|low|percent(age)?|status|state)?"
    r"|(wifi|update|device)\..*|(.*[._]|device|sensor)?id|action(_.*)?"
    # The gateway's own verdict on a node comes back from Home Assistant under this name.
    r"|problem(_\d+)?",
    re.IGNORECASE,
)


def is_housekeeping(name: str, others: Collection[str]) -> bool:
    """`others` are the device's other fields: beside a battery, a voltage is the battery's."""
    return bool(_HOUSEKEEPING.fullmatch(name)) or (name == "voltage" and "battery" in others)


def battery_warning(fields: Mapping[str, float]) -> str | None:
    """From `battery` in percent or the flag `battery_low`. None where neither is given."""
    level, flag = fields.get("battery", fields.get("battery_level")), fields.get("battery_low")
    if level is None and flag is None:
        return None
    # A small number with a fraction is in volts, and says nothing without the cell's type.
    if level is not None and level <= LOW_BATTERY and level.is_integer():
        return f"its battery is low ({level:g}%)"
    return "its battery is low" if flag == 1 else ""
