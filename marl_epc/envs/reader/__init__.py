"""The one reader of that protocol: spaces, masks, endings, success, measures and seeds."""
