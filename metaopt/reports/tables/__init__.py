"""The tables of a report. They show the leading part of a large experiment; the CSV files hold all of it."""
