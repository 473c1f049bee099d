"""Clean data: a flag for every value, and an estimate where the sensor failed.

    series      one channel's values, with a row for each reading that is missing too
    flags       which values the incidents and people's verdicts speak against
    extent      where a fault really began and ended
    estimates   what a channel would have read, from `regression` and `kriging`
    correction  takes an offset or a drift out of the values themselves

`cleaner.clean` joins those. All of it needs only numpy, so that a gateway can run it.
"""
