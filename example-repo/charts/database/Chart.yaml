apiVersion: v2
name: database
version: 17.2.0
