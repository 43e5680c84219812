"""Ways to show the history: listings, the report and SWF."""
