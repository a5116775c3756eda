image: example.com/database
adminPassword: ""
usersSecret: database-users
