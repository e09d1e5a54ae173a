"""All that a capture needs of Dynamo beyond its public names."""
