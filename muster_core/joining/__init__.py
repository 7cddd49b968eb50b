"""What the gateway and a joined region's workers share: the join token, permits and the centre's reply."""
