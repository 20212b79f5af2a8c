upsteam: echo
