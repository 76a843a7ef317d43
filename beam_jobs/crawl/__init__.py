"""Filling a folder with photos from Flickr or a list of URLs, with their licences."""
