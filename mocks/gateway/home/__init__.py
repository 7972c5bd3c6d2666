"""What a restart keeps: profiles, with their settings, tools and stored sessions."""
