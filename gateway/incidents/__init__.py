"""From scores and findings to what people are told.

state           a fault's states, and the one table of its transitions
scene           one tick's scores against their limits
blame           which sound signals now have a fault
diagnosis       that fault's channel, values and kind; `naming` then asks the GTN
excuses         why nobody need be told of it
grouping        which faults are told together
recovery        what each further reading says of a fault
second_faults   whether a signal with a fault has another
settling        how an event ends at a new level, or all but for a few
tracking        runs all of those on each tick
checks          the faults that the health and presence checks raise
ledger          the faults that have not ended, and the incidents that tell of them
adoption        carries on open incidents after a loss of memory
cover           how well each channel is watched
"""
