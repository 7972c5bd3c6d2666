name: sound
version: "1.0"
requires_env: [SOUND_API_KEY]
