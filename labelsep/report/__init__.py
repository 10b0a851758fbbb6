"""How every workflow shows its result: it describes a `Report`, and `writer` turns that into text, files and a page."""

from labelsep.report.content import Card, Csv, Figure, Keyed, Lead, Report, Section, Shaded, Table

__all__ = ["Card", "Csv", "Figure", "Keyed", "Lead", "Report", "Section", "Shaded", "Table"]
