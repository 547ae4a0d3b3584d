"""What a run leaves behind: folders, tables, plots and pages."""
