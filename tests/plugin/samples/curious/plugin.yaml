name: curious
