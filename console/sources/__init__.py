"""Where observations come from: watch streams, on-demand reads, dumps and the demo."""
