events: ["command:*"]
