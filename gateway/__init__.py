"""What runs beside the broker. A report's way through it:

    ingest      which tick it belongs to, and which signals it holds
    models      the A-GNN and the GTNs of a bundle
    evidence    how surprising each signal is, against limits that it learns itself
    incidents   which signals have a fault, and what people are told
    cleaning    a flag for each reading, and an estimate where its sensor had failed

`site.Site` joins those into a state machine, through `scoring` and `watch`, and `runtime` gives it
sockets and a `store`. People see the outcome through `web`, `alerts` and `display`, which read the
store alone.
"""
