"""What the dashboard, the alerts and a replay's report share: words, plots and the network."""
