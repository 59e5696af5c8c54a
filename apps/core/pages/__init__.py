"""The base page views, and the forms, charts and downloads that pages share."""
