description: A normal day, with the events that a real grid has and no attack.
