"""The one judge of health: an object goes in, and its symptom comes out, in the object's own words."""
