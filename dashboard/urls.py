from django.urls import path

from dashboard import signin, views

urlpatterns = [
    path("", views.home, name="home"),
    path("healthz", views.healthz),
    path(f"{signin.PATH}/<token>", views.sign_in),
]
