"""The posterior, given answers: labels that a person checked."""
