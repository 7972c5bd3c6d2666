"""What a restart loses: clients, live sessions, and their turns, requests and replays."""
