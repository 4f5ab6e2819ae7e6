"""The review page, as `report.html` and as `anne review` serves it."""
