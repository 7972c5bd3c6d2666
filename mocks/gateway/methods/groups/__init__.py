"""`groups.*`: rooms in which several profiles talk."""
