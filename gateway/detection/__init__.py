"""From a site's aligned reports to symptoms, under one bundle. `scorer` joins the stages:

layout → network          dense arrays; the predictor and the A-GNN
series → views → limits   what is followed, over which spans, and how far it may stray
watch                     blame, spill, causes and recovery of suspects
trail → naming            the recent past and the GTNs, which `diagnosis` puts into words
"""
