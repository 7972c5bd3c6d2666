"""State machines. They lie outside `checks` because importing one loads Hypothesis."""
