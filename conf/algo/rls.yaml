name: rls
