"""index.html: one or more runs on a page that needs no server and no network."""
