"""POPCat as a Label Studio ML backend."""
