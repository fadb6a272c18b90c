"""Action datasets in the form of AVA: people, once a second, each with several actions."""
