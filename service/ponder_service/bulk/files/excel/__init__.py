"""Reads the rows of an Excel workbook."""
