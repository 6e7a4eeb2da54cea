"""What front ends show and print, worked out once. Pure."""
