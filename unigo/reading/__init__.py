"""Files and tables to a panel."""
