"""Brings accounts, members and awards into line with a spreadsheet. `apply.sync` is the way in."""
