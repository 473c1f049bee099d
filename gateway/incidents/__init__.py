"""From scores and findings to what people are told.

scene       one tick's scores against their limits
blame       which sound signals now have a fault
recovery    what a tick says of a fault that is known
state       a fault's states, and the one table of its transitions
grouping    which faults are told together, and when an event ends
diagnosis   a fault's channel, values and kind
ledger      the faults that have not ended, and the incidents that tell of them
tracking    runs all of those on each tick
cover       how well each channel is watched
"""
