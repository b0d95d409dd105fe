"""Learning to order a shortlist: the feature table, the boosters, their trees and their blend."""
