"""How real releases depart from the contracts, permitted variants, and model quirks."""
