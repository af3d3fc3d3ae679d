"""Readers that turn files into product records: archives, sheets, tables, rows and cell values."""
