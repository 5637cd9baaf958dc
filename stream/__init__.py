"""All that moves or keeps data."""
