"""What a motion shows of a body: its anatomy, the ground, contacts and events. And its IK."""
