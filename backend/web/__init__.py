"""The web process: it checks, enqueues and answers, and never imports torch."""
