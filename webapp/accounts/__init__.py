"""Shop administrators: account creation, invitations, access control and login throttling."""
