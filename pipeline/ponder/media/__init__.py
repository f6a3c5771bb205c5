"""Takes in images and PDFs: decodes them, checks them and measures them."""
