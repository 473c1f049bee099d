"""oddmote and its peers on faults that other people labelled, and on injected ones."""
