"""Write, then read: a model of each family of a gateway's state, and the checks that follow from them."""
