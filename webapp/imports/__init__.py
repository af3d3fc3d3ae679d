"""Catalogue and photo imports: feed formats, the HTTP client, import jobs and scheduled feeds."""
